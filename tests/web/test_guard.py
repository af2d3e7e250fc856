import ssl

import pytest


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "localhost:9"}, 200),
        ({"host": "[::1]:9"}, 200),
        ({"host": "localhost:9", "origin": "http://localhost:9"}, 200),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 200),
        ({"host": "rebound.test:9"}, 403),
        ({"host": "127.0.0.1.rebound.test"}, 403),
        ({"host": "[broken"}, 403),
        ({"origin": "https://other.test"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "localhost:9", "origin": "http://localhost:10"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "script"}, 403),
        ({"sec-fetch-site": "same-site", "sec-fetch-dest": "iframe"}, 403),
    ],
)
def test_other_origins_cannot_read_a_loopback_service(served, headers, status):
    for path in ("/", "/metrics", "/healthz"):
        reply = served.get(path, headers)
        assert reply.status == status
        assert "access-control-allow-origin" not in reply.headers
        assert "frame-ancestors 'none'" in reply.headers["content-security-policy"]


def test_a_proxys_name_can_be_allowed(own_state, in_process):
    service = in_process(own_state, allowed_hosts="Topics.test")
    assert service.get("/", {"host": "topics.test"}).status == 200


def test_off_loopback_all_but_health_needs_a_token(own_state, in_process):
    service = in_process(own_state, http="0.0.0.0:0")
    read, write = (
        {"authorization": f"Bearer {(own_state / f'{name}-token').read_text().strip()}"}
        for name in ("read", "write")
    )
    for path in ("/", "/metrics", "/healthz/../metrics", "/?token=%C3%A9"):
        assert service.get(path).status == 401
        assert service.get(path, {"authorization": "Bearer é"}).status == 401
    assert [service.get(path).status for path in ("/healthz", "/readyz")] == [200, 200]
    assert service.get("/metrics", read | {"host": "any.test"}).status == 200
    assert service.get("/", read, "POST").status == 403
    assert service.get("/", write, "POST").status == 405  # past the guard, to no route


def test_a_browser_signs_in_once_from_the_link(own_state, in_process, cli):
    service = in_process(own_state, http="0.0.0.0:0")
    link = cli("token", "--link", "--state", own_state, "--http", service.http).stdout.strip()
    reply = service.get(link.removeprefix(f"http://{service.http}"))
    assert (reply.status, reply.headers["location"]) == (303, "./")
    cookie, *attributes = reply.headers["set-cookie"].split("; ")
    assert {"HttpOnly", "SameSite=lax"} <= set(attributes)
    assert service.get("/", {"cookie": cookie}).status == 200
    assert service.get("/", {"cookie": cookie, "origin": "http://other.test"}).status == 403
    assert service.get("/", {"cookie": cookie}, "POST").status == 403


def test_mutual_tls_leaves_health_open(own_state, in_process, certificates):
    service = in_process(
        own_state,
        tls_cert=certificates / "server.pem",
        tls_key=certificates / "server.key",
        tls_client_ca=certificates / "ca.pem",
    )

    def status(path, name=None):
        context = ssl.create_default_context(cafile=certificates / "ca.pem")
        if name:
            context.load_cert_chain(certificates / f"{name}.pem", certificates / f"{name}.key")
        try:
            return service.get(path, tls=context).status
        except OSError:
            return "no connection"

    assert status("/metrics", "client") == 200
    assert (status("/metrics"), status("/healthz")) == (403, 200)
    assert status("/metrics", "stranger") == "no connection"
