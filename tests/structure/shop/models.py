from django.db import models


class Book(models.Model):
    title = models.CharField(max_length=80, help_text="As printed.")
