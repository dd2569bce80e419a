"""An unmodified app's databases and models."""

import sys

from transom.adapters.orm.django_tables import tables_of_django_model
from transom.adapters.orm.registration import AddDatabase, Registrar
from transom.data.databases import Databases
from transom.runtime.app import App

__all__ = ["add_app_databases", "tables_of_django_model"]


def add_app_databases(app: App, databases: Databases, add: AddDatabase) -> None:
    """Offer the app's databases, with what its ORM knows about them. Nothing connects."""
    registrar = Registrar(databases, add)
    if app.framework == "django":
        from transom.adapters.orm.django_databases import django_databases

        registrar.register(django_databases())
    elif "sqlalchemy" in sys.modules:
        from transom.adapters.orm.sqlalchemy_engines import find_engines

        find_engines(app, registrar)
