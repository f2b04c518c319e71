"""Proxy and certificate variables, as people write them."""

import os
from unittest import mock

import pytest

from goldcheck.errors import InputError
from goldcheck.flows.local import prefect_server
from tests.commands import goldcheck
from tests.flows.prefect_api import FAR_PROVIDER
from tests.studies import make_study, run_plain


@pytest.fixture(autouse=True)
def no_proxies():
    others = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    with mock.patch.dict(os.environ, others, clear=True):
        yield


def address(stub):
    return stub.url.removeprefix("http://").removesuffix("/v1")


@pytest.mark.parametrize("name", ["HTTP_PROXY", "ALL_PROXY"])
def test_a_proxy_without_a_scheme_is_http(tmp_path, stub, name):
    os.environ[name] = address(stub)
    assert run_plain(make_study(tmp_path, FAR_PROVIDER)).run.answered == 40


@pytest.mark.parametrize("proxy", ["socks4://me:secret@{}", "socks5://{}", "ftp://{}", "{}x"])
def test_a_proxy_that_cannot_be_used_stops_the_run_and_is_named(tmp_path, stub, proxy):
    os.environ["HTTP_PROXY"] = proxy.format(address(stub))
    run = run_plain(make_study(tmp_path, FAR_PROVIDER)).run
    assert (run.status, run.usage["uncosted_attempts"], stub.count) == ("failed", 0, 0)
    assert ("HTTP_PROXY" in run.stop_message, "secret" in run.stop_message) == (True, False)


@pytest.mark.parametrize("scheme", ["socks", "socks4", "socks4a"])
def test_a_socks_proxy_does_not_keep_prefect_from_this_machine(stub, prefect_api, scheme):
    os.environ["ALL_PROXY"] = f"{scheme}://{address(stub)}"
    with prefect_server():
        assert stub.count == 0


def test_a_proxy_that_prefect_cannot_read_is_refused(stub):
    os.environ["HTTPS_PROXY"] = f"ftp://{address(stub)}"
    with pytest.raises(InputError, match="HTTPS_PROXY"), prefect_server():
        pass


@pytest.mark.parametrize("file", ["missing.pem", "corpus.csv", "."])
def test_a_bad_certificate_file_is_named(tmp_path, stub, file):
    study = make_study(tmp_path, stub.url)
    os.environ["SSL_CERT_FILE"] = str(tmp_path / file)
    done = goldcheck("run", study)
    assert (done.returncode, "SSL_CERT_FILE" in done.stderr) == (2, True)
    assert not (tmp_path / "goldcheck.db").exists()
    assert "SSL_CERT_FILE" in run_plain(study).run.stop_message  # as on a worker
