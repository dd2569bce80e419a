"""Importing this sets Django up. Running it migrates."""

import os

import django
from django.core.management import call_command

os.environ["DJANGO_SETTINGS_MODULE"] = "shop_settings"
django.setup()
app = None

if __name__ == "__main__":
    call_command("migrate", verbosity=0)
