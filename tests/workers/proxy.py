"""nginx in front of two servers, set up as docs/deployment.md has it."""

import os

import redis

from tests.support.databases import unavailable
from tests.support.processes import program, started

REDIS = os.environ.get("TEST_REDIS_URL", "redis://127.0.0.1:6379")
NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    upstream transom {{ server 127.0.0.1:{first}; server 127.0.0.1:{second}; }}
    server {{
        listen 127.0.0.1:{port}{tls};
        location / {{
            proxy_pass http://transom;
            proxy_http_version 1.1;
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-For $remote_addr;
            proxy_set_header X-Forwarded-Proto $scheme;
            proxy_buffering off;
        }}
    }}
}}
"""


def redis_url():
    try:
        with redis.Redis.from_url(REDIS) as client:
            client.ping()
    except redis.RedisError:
        unavailable("no Redis server answers on 127.0.0.1")
    return REDIS


def nginx(folder, port, first, second, certificate=None):
    tls = f" ssl; ssl_certificate {certificate}; ssl_certificate_key {certificate}" if certificate else ""
    file = folder / "nginx.conf"
    file.write_text(NGINX.format(folder=folder, first=first.port, second=second.port, port=port, tls=tls))
    return started([program("nginx"), "-e", "stderr", "-c", file], port=port)
