"""A whole Django project in one file, with Transom attached.

export TRANSOM_TOKEN=choose-a-long-secret
python shop.py migrate
gunicorn shop:wsgi --workers 2        # or: uvicorn shop:asgi --workers 2
"""

from pathlib import Path

from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.management import execute_from_command_line
from django.core.wsgi import get_wsgi_application
from django.http import JsonResponse
from django.urls import path

from transom.django import attach

settings.configure(
    SECRET_KEY="for-this-example-only",
    ALLOWED_HOSTS=["localhost", "127.0.0.1"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "transom.django"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": Path("shop.db").absolute()}},
)
wsgi, asgi = get_wsgi_application(), get_asgi_application()


def home(request):
    return JsonResponse({"shop": "open"})


urlpatterns = [path("", home)]

mcp = attach(urlpatterns)


@mcp.tool(read_only=True)
def count_users() -> int:
    """Count the shop's active users."""
    from django.contrib.auth.models import User

    return User.objects.filter(is_active=True).count()


if __name__ == "__main__":
    execute_from_command_line()
