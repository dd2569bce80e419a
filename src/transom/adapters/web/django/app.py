"""A Django project as the attached app."""

from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import DatabaseError, connections

from transom.adapters.web.base import WebApp, still_active
from transom.adapters.web.calls import Collector, environ_for, headers_for, on_own_thread, origin_of, run_wsgi
from transom.adapters.web.django.calling import USER, SignedInHandler, acceptable
from transom.adapters.web.django.connections import tidy_connections, with_own_orm_thread
from transom.adapters.web.django.rights import has_users, user_by, user_named, usual_rights
from transom.adapters.web.users import UserRules, acting_as, is_active, rights_of
from transom.auth.principal import Principal
from transom.errors import ConfigurationError
from transom.runtime.app import AppRequest, AppResponse
from transom.runtime.concurrency.scheduling import Scheduler
from transom.runtime.context import Context


class DjangoApp(WebApp):
    framework = "django"

    def __init__(self, rules: UserRules) -> None:
        super().__init__(None, rules)

    def reading(self) -> AbstractContextManager[object]:
        return tidy_connections()

    @property
    def loads_users(self) -> bool:
        return has_users()

    def key_for(self, name: str) -> str:
        super().key_for(name)
        try:
            with tidy_connections():
                # The key first: anyone can sign up under a name that looks like another user's key.
                user = user_by("pk", name) or user_named(name)
        except DatabaseError as error:
            raise ConfigurationError(f"The app's users cannot be read: {error}") from None
        if user is None:
            raise ConfigurationError(f"The app has no user with the name or primary key {name!r}.")
        return str(user.pk)

    def rights_by_key(self, key: str) -> Principal | None:
        with tidy_connections():
            return self.rights(user_by("pk", key))

    def rights(self, user: Any, key: str | None = None) -> Principal | None:
        if not is_active(user):
            return None
        return rights_of(user, str(user.pk), usual_rights(user, self.settings), self.rules, self.settings)

    async def run_sync(self, work: Callable[[], Any], ctx: Context) -> Any:
        def run() -> Any:
            with tidy_connections(), acting_as(self._sign_in(ctx)):
                return work()

        return await ctx.scheduler.blocking(run)

    async def run_async(self, work: Callable[[], Coroutine[Any, Any, Any]], ctx: Context) -> Any:
        async def run() -> Any:
            with acting_as(await sync_to_async(self._sign_in)(ctx)):
                return await work()

        return await ctx.scheduler.foreign(with_own_orm_thread(run), ctx.cancellation)

    async def call(self, request: AppRequest, ctx: Context, *, timeout: float, max_bytes: int) -> AppResponse:
        outer = ctx.peer.native
        origin = acceptable(origin_of(ctx, outer and outer.META.get("REMOTE_ADDR")))
        environ = environ_for(request, headers_for(request, ctx, origin), origin)

        def send(answer: Collector) -> None:
            try:
                run_wsgi(self._handler, environ | {USER: self._user_of(ctx)}, answer)
            finally:
                connections.close_all()

        return await on_own_thread(send, ctx, timeout=timeout, max_bytes=max_bytes)

    async def visitor(self, native_request: Any, scheduler: Scheduler) -> Principal | None:
        def look() -> Principal | None:
            with tidy_connections():
                return self.rights(getattr(native_request, "user", None))

        return await scheduler.blocking(look)

    def login_url(self, next_path: str) -> str | None:
        if not has_users():
            return None
        from django.contrib.auth.views import redirect_to_login

        return redirect_to_login(next_path, self.rules.login_url or _login_page()).url

    @cached_property
    def _handler(self) -> SignedInHandler:
        return SignedInHandler()

    def _user_of(self, ctx: Context) -> Any:
        key = ctx.principal.user
        return None if key is None or not has_users() else still_active(user_by("pk", key))

    def _sign_in(self, ctx: Context) -> Any:
        """Make the caller the request's user, whoever its cookies name."""
        user, request = self._user_of(ctx), ctx.peer.native
        if request is not None and has_users():
            from django.contrib.auth.models import AnonymousUser

            request.user = request._cached_user = request._acached_user = user or AnonymousUser()
        return user


def _login_page() -> str:
    """`LOGIN_URL`, or the admin's login page where the default leads nowhere."""
    from django.urls import NoReverseMatch, is_valid_path, reverse

    if settings.LOGIN_URL == "/accounts/login/" and not is_valid_path(settings.LOGIN_URL):
        try:
            return reverse("admin:login")
        except NoReverseMatch:
            pass
    return str(settings.LOGIN_URL)
