from django.apps import AppConfig


class TransomConfig(AppConfig):
    name = "transom.django"
    label = "transom"
    verbose_name = "Transom"
