from django.contrib.auth.models import User
from django.http import JsonResponse
from django.urls import path

from transom.django import attach

urlpatterns = [path("", lambda request: JsonResponse({"shop": "open"}))]

mcp = attach(urlpatterns)


@mcp.tool(read_only=True)
def count_users() -> int:
    """Count the shop's active users."""
    return User.objects.filter(is_active=True).count()
