"""HTTP/1 as clients really send it, against the connections of `transom serve`."""

import http.client
import json
import random
import socket
from contextlib import contextmanager

import pytest

from tests.robustness.raw import request_bytes
from tests.support.processes import PATIENCE, TOKEN, serving
from tests.support.wire import call, message
from transom.transports.sockets.reading import MAX_HEADERS, MAX_WAITING

PING = request_bytes(message("ping"), TOKEN)


class Line:
    """Reads successive responses with the standard library's client."""

    def __init__(self, connection):
        self.send = connection.sendall
        self.file = connection.makefile("rb")

    def makefile(self, mode):
        return self

    def __getattr__(self, name):
        return getattr(self.file, name)

    def close(self):
        pass

    def answer(self, method="POST"):
        response = http.client.HTTPResponse(self, method=method)
        response.begin()
        response.content = response.read()
        return response

    def text(self):
        return json.loads(self.answer().content)["result"]["content"][0]["text"]


@contextmanager
def line_to(server, source="127.0.0.1"):
    with socket.create_connection(("127.0.0.1", server.port), PATIENCE, (source, 0)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        line = Line(connection)
        with line.file:
            yield line


@pytest.fixture
def line(server):
    with line_to(server) as opened:
        yield opened


def with_headers(request, *headers):
    return request.replace(b"\r\n", b"\r\n" + b"".join(header + b"\r\n" for header in headers), 1)


def in_chunks(request, trailer=b""):
    head, _, body = request.partition(b"\r\n\r\n")
    head = head.replace(b"Content-Length: %d" % len(body), b"Transfer-Encoding: chunked")
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in (body[:9], body[9:]))
    return b"%b\r\n\r\n%b0\r\n%b\r\n" % (head, chunks, trailer)


def offering_http2(request):
    return with_headers(
        request, b"Connection: Upgrade, HTTP2-Settings", b"Upgrade: h2c", b"HTTP2-Settings: AAE"
    )


@pytest.mark.parametrize("seed", range(5))
def test_requests_are_answered_in_order_however_the_bytes_arrive(line, seed):
    chance = random.Random(seed)
    forms = [bytes, in_chunks, offering_http2, lambda request: offering_http2(in_chunks(request))]
    bodies = [chance.choice([message("ping", id=n), call("act", id=n)]) for n in range(20)]
    data = b"".join(chance.choice(forms)(request_bytes(body, TOKEN)) for body in bodies)
    while data:
        size = chance.choice([1, 7, 90, 2000])
        line.send(data[:size])
        data = data[size:]
    answers = [json.loads(line.answer().content) for _ in bodies]
    assert [(answer["id"], "result" in answer) for answer in answers] == [(n, True) for n in range(20)]


def test_the_demo_reads_the_body_of_a_request_that_offers_http2():
    with serving(command="demo") as demo, line_to(demo) as line:
        line.send(offering_http2(PING))
        assert line.answer().status == 200


def test_too_many_requests_ahead_end_the_connection_after_their_answers(line):
    line.send(b"GET /mcp/health HTTP/1.1\r\n\r\n" * (MAX_WAITING + 20))
    answers = [line.answer() for _ in range(MAX_WAITING)]
    assert [answer.will_close for answer in answers] == [False] * (MAX_WAITING - 1) + [True]
    assert line.read() == b""


def test_a_client_that_waits_to_be_asked_for_its_body_is_asked(line):
    head, _, body = with_headers(PING, b"Expect: 100-continue").partition(b"\r\n\r\n")
    line.send(head + b"\r\n\r\n")
    assert line.readline() + line.readline() == b"HTTP/1.1 100 Continue\r\n\r\n"
    line.send(body)
    assert line.answer().status == 200


def test_a_trailer_is_not_a_header(line):
    line.send(in_chunks(request_bytes(message("ping"), None), f"Authorization: Bearer {TOKEN}\r\n".encode()))
    assert line.answer().status == 401


def test_head_has_the_length_and_no_body(line):
    line.send(b"HEAD /mcp HTTP/1.1\r\n\r\nGET /%6dcp?a=1 HTTP/1.1\r\n\r\n")
    head, whole = line.answer("HEAD"), line.answer()
    assert int(head.headers["content-length"]) == len(whole.content) > 0
    assert (whole.status, "date" in whole.headers) == (200, True)


@pytest.mark.parametrize("version", [b"HTTP/1.0", b"HTTP/1.1"])
def test_a_stream_ends_in_a_way_that_the_version_knows(line, version):
    request = request_bytes(call("pour", {"pieces": 9}), TOKEN).replace(b"HTTP/1.1", version)
    line.send(with_headers(request, b"Connection: close"))
    assert line.text() == "x" * 9 * 2**16
    assert line.read() == b""


def test_an_answer_is_framed_in_one_way_at_most(server, line):
    url = server.call_tool("export_query", {"queryString": "SELECT id FROM items"})["structuredContent"][
        "url"
    ]
    download = b"GET /%b HTTP/1.1\r\n\r\n" % url.split("/", 3)[3].encode()
    line.send(download)
    whole = line.answer()
    line.send(with_headers(download, b"If-None-Match: " + whole.headers["etag"].encode()))
    line.send(b"OPTIONS /mcp HTTP/1.1\r\nOrigin: http://localhost\r\n\r\n")
    framings = [
        (answer.status, answer.headers["content-length"], answer.headers["transfer-encoding"])
        for answer in (whole, line.answer(), line.answer())
    ]
    assert framings == [(200, str(len(whole.content)), None), (304, None, None), (204, None, None)]


@pytest.mark.parametrize("end", [b"\r\n", b""])
def test_headers_are_counted(line, end):
    start = b"GET /mcp/health HTTP/1.1\r\n" + b"a: b\r\n" * MAX_HEADERS
    line.send(start + b"\r\n" + start + b"a: b\r\n" * 2 + end)
    assert [line.answer().status, line.answer().status] == [200, 431]


def test_a_closing_client_that_sends_too_much_before_it_reads_is_told(line):
    line.send(
        with_headers(request_bytes(message("ping", {"p": "x" * 30_000_000}), TOKEN), b"Connection: close")
    )
    assert (line.answer().status, line.read()) == (413, b"")


def test_the_connection_outlives_a_body_past_the_limit(line):
    line.send(request_bytes(message("ping", {"padding": "x" * 5_000_000}), TOKEN) + PING)
    assert [line.answer().status, line.answer().status] == [413, 200]


@pytest.mark.parametrize(
    "faulty",
    [
        b"\x16\x03\x01\x02\x00\x01",  # the start of TLS
        b"CONNECT example.test:443 HTTP/1.1\r\n\r\n",
        with_headers(PING, b"Transfer-Encoding: chunked"),
        with_headers(PING, b"Content-Length: 1"),
        with_headers(PING, b"No colon"),
    ],
)
def test_what_is_not_http_gets_400_after_the_answers_before_it(line, faulty):
    line.send(PING + faulty + PING)
    assert line.answer().status == 200
    refusal = line.answer()
    assert (refusal.status, b"not valid HTTP" in refusal.content, line.read()) == (400, True, b"")


def test_a_request_does_not_see_the_variables_of_the_one_before(line):
    line.send(request_bytes(call("count"), TOKEN) * 3)
    assert [line.text() for _ in range(3)] == ["1"] * 3


def test_a_proxy_on_loopback_names_the_client(line):
    request = request_bytes(call("whence"), TOKEN)
    headers = b"X-Forwarded-For: 10.9.9.9, 192.0.2.7", b"X-Forwarded-For: ::1", b"X-Forwarded-Proto: https"
    line.send(with_headers(request, *headers) + request)
    assert [line.text(), line.text()] == ["192.0.2.7 https://127.0.0.1", "127.0.0.1 http://127.0.0.1"]


def test_no_other_client_can_name_itself(server):
    with line_to(server, "127.0.0.2") as line:
        line.send(with_headers(request_bytes(call("whence"), TOKEN), b"X-Forwarded-For: 192.0.2.7"))
        assert line.text() == "127.0.0.2 http://127.0.0.1"
