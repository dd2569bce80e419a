"""Offers a service's operations, now or as soon as its document can be had."""

import time
from threading import Lock

from transom.adapters.api.credentials import Credentials
from transom.adapters.api.documents import base_url_of, load_document
from transom.adapters.api.http import Service
from transom.errors import ConfigurationError, UnavailableError
from transom.features import catalog
from transom.features.api.backend import Api
from transom.features.api.exposure import combined
from transom.features.api.offering import offer_graphql, offer_operations
from transom.runtime.faults import log
from transom.runtime.hub import Hub
from transom.settings.api import ServiceSettings

RETRY_SECONDS = 10.0


def offer_service(hub: Hub, name: str, settings: ServiceSettings) -> None:
    loader = _Loader(hub, name, settings)
    if settings.graphql:
        loader.add_graphql(settings.graphql)
    if settings.document:
        loader.start()


class _Loader:
    def __init__(self, hub: Hub, name: str, settings: ServiceSettings) -> None:
        self._hub = hub
        self._name = name
        self._settings = settings
        self._rules = combined(hub.settings.api, settings)
        self._timeout = settings.timeout or hub.settings.api.timeout
        # A missing variable is reported at once, even while the service is down.
        self._credentials = Credentials(name, settings)
        self._awaited = catalog.install(hub).awaited
        self._lock = Lock()
        self._last_try = 0.0

    def add_graphql(self, url: str) -> None:
        offer_graphql(self._api(url, self._credentials), "", self._rules, prefix=self._settings.prefix)

    def start(self) -> None:
        try:
            self._load()
        except UnavailableError as error:
            self._failed(error)
            self._awaited[self._name] = self._retry

    def _retry(self) -> None:
        with self._lock:
            if self._name not in self._awaited or time.monotonic() - self._last_try < RETRY_SECONDS:
                return
            try:
                self._load()
            except (UnavailableError, ConfigurationError) as error:
                self._failed(error)
            else:
                del self._awaited[self._name]

    def _failed(self, error: Exception) -> None:
        self._last_try = time.monotonic()
        log.warning("%s It is tried again when the catalog is used.", error)

    def _load(self) -> None:
        name, settings = self._name, self._settings
        document = load_document(name, settings, self._timeout)
        credentials = Credentials(name, settings, document.security_schemes)
        api = self._api(base_url_of(name, settings, document), credentials)
        has_company = len(self._hub.settings.api.services.keys() | {name}) > 1
        offer_operations(api, document, self._rules, prefix=settings.prefix, label=name * has_company)

    def _api(self, url: str, credentials: Credentials) -> Api:
        max_bytes = self._hub.settings.api.max_response_bytes
        return Api(self._hub, self._name, Service(self._name, url, credentials, self._timeout, max_bytes))
