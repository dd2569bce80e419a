"""A small Django project with Transom attached in shop/urls.py.

export TRANSOM_TOKEN=choose-a-long-secret
python manage.py migrate
gunicorn shop.wsgi --workers 2        # or: uvicorn shop.asgi:application --workers 2
"""

import os

from django.core.management import execute_from_command_line

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
execute_from_command_line()
