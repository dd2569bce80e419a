SECRET_KEY = "dj4ngo-Secret-value"
PAYMENTS = {"stripe": {"WEBHOOK_KEY": "whsec.9f8e7d6c5b4a"}}
ROOT_URLCONF = "shop.urls"
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("vi", "Vietnamese")]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
INSTALLED_APPS = [
    *(f"django.contrib.{name}" for name in ("admin", "auth", "contenttypes", "sessions", "messages")),
    "rest_framework",
    "shop",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {"context_processors": ["django.contrib.auth.context_processors.auth"]},
    }
]
REST_FRAMEWORK = {"DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema"}
