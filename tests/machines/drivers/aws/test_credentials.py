import os
import traceback
from dataclasses import replace

import pytest

from nodesmith.machines.driver import Code, DriverError
from nodesmith.machines.drivers.aws import sdk
from nodesmith.machines.drivers.aws.credentials import Keys, WebIdentity, read_login, read_token
from tests.machines.drivers.aws.front import reply

TOKEN = "aGVhZGVy.Y2xhaW1z.c2lnbmF0dXJl"
ROLE = "arn:aws:iam::123456789012:role/machines"


@pytest.mark.parametrize(
    ("secret", "login"),
    [
        ({"providerAccessKeyId": b" a\n", "providerSecretAccessKey": b"b\n"}, Keys("a", "b")),
        ({"accessKeyID": b"a", "secretAccessKey": b"b"}, Keys("a", "b")),
        (
            {"providerAccessKeyId": b"a", "accessKeyID": b"x", "secretAccessKey": b"b"},
            Keys("a", "b"),
        ),
        (
            {"workloadIdentityTokenFile": b"/t\n", "roleARN": b"r", "accessKeyID": b"a"},
            WebIdentity("/t", "r"),
        ),
    ],
)
def test_logins(secret, login):
    assert read_login(secret) == login


@pytest.mark.parametrize(
    ("secret", "complaint"),
    [
        ({}, "needs providerAccessKeyId or accessKeyID"),
        ({"accessKeyID": b"a", "secretAccessKey": b" "}, "needs providerSecretAccessKey or"),
        ({"accessKeyID": b"a\r\nHost: b", "secretAccessKey": b"b"}, "accessKeyID must be one line"),
        ({"accessKeyID": b"a", "secretAccessKey": b"\xff"}, "secretAccessKey must be one line"),
        ({"workloadIdentityTokenFile": b"/t"}, "needs roleARN"),
        ({"workloadIdentityTokenFile": b"/t\0", "roleARN": b"r"}, "must be one line"),
    ],
)
def test_bad_secrets(secret, complaint):
    with pytest.raises(DriverError, match=complaint) as caught:
        read_login(secret)
    assert caught.value.code is Code.INVALID_ARGUMENT


@pytest.fixture
def folders(tmp_path):
    """A projected volume, beside the operator's account and somebody else's token."""
    for name in ("open/..data/token", "open/account/token", "open-not/token"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(TOKEN + "\n")
    (tmp_path / "open/token").symlink_to("..data/token")
    (tmp_path / "open/out").symlink_to("../open-not/token")
    (tmp_path / "open/own").symlink_to("account/token")
    (tmp_path / "open/loop").symlink_to("loop")
    (tmp_path / "open/key").write_text("not a token")
    (tmp_path / "open/huge").write_text(TOKEN + "a" * 20_000)
    os.mkfifo(tmp_path / "open/pipe")
    return {
        "NODESMITH_AWS_TOKEN_DIRS": f":{tmp_path / 'open'}",
        "NODESMITH_SERVICE_ACCOUNT_DIR": str(tmp_path / "open/account"),
    }


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("open-not/token", "must lie in"),
        ("open-not/absent", "must lie in"),
        ("open/../open-not/token", "must lie in"),
        ("open/out", "must lie in"),
        ("open/account/token", "ServiceAccount"),
        ("open/own", "ServiceAccount"),
        ("open/absent", "cannot read"),
        ("open/loop", "cannot read"),
        ("open", "cannot read"),
        ("open/key", "does not hold"),
        ("open/huge", "does not hold"),
        ("open/pipe", "does not hold"),
    ],
)
def test_only_tokens_in_the_open_folders_are_read(folders, tmp_path, name, complaint):
    with pytest.raises(DriverError, match=complaint):
        read_token(WebIdentity(str(tmp_path / name), ROLE), folders)


def test_a_folder_is_closed_until_the_operator_opens_it(folders, tmp_path):
    identity = WebIdentity(str(tmp_path / "open/token"), ROLE)
    assert read_token(identity, folders) == TOKEN
    with pytest.raises(DriverError, match="NODESMITH_AWS_TOKEN_DIRS"):
        read_token(identity, {})


@pytest.fixture
def federated(blueprint, folders, tmp_path, monkeypatch):
    for name, value in folders.items():
        monkeypatch.setenv(name, value)
    secret = {"workloadIdentityTokenFile": bytes(tmp_path / "open/token"), "roleARN": ROLE.encode()}
    return replace(blueprint, secret=secret)


async def test_a_role_is_assumed_and_renewed(driver, federated, front, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sdk, "RENEW_SECONDS", 0)
        await driver.list(federated)
    (tmp_path / "open/token").write_text("a.rotated.token")
    for _ in range(2):
        await driver.list(federated)
    assumed = front.sent("AssumeRoleWithWebIdentity")
    assert [form["WebIdentityToken"] for form in assumed] == [TOKEN, "a.rotated.token"]
    assert assumed[0]["RoleArn"] == ROLE
    assert "Authorization" not in front.requests[0][1]
    assert "X-Amz-Security-Token" in front.requests[-1][1]


async def test_a_refused_token_is_not_quoted(driver, federated, front):
    error = f"<Error><Code>InvalidIdentityToken</Code><Message>{TOKEN}</Message></Error>"
    front.always["AssumeRoleWithWebIdentity"] = reply(f"<R>{error}</R>", 400)
    with pytest.raises(DriverError, match="InvalidIdentityToken") as caught:
        await driver.list(federated)
    assert TOKEN not in "".join(traceback.format_exception(caught.value))


async def test_the_operators_own_aws_settings_count_for_nothing(
    driver, blueprint, front, moto, monkeypatch
):
    ambient = {
        "AWS_ACCESS_KEY_ID": "ambient",
        "AWS_SECRET_ACCESS_KEY": "ambient",
        "AWS_SESSION_TOKEN": "ambient",
        "AWS_PROFILE": "absent",
        "AWS_DEFAULT_REGION": "us-east-2",
        "AWS_DEFAULTS_MODE": "auto",
    }
    for name, value in ambient.items():
        monkeypatch.setenv(name, value)
    sdk._session.cache_clear()
    with pytest.raises(DriverError, match="Secret needs"):
        await driver.list(replace(blueprint, secret={}))
    await driver.list(blueprint)
    [(_, headers)] = front.requests
    assert moto.credentials["providerAccessKeyId"] in headers["Authorization"]
    assert "/eu-west-1/" in headers["Authorization"]
    assert "ambient" not in str(headers)
    assert sdk._session().get_credentials() is None
    assert sdk._session()._session.get_config_variable("defaults_mode") == "legacy"
