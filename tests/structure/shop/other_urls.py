"""The same project as it would be with Django Ninja and Graphene."""

import graphene
from django.shortcuts import render
from django.urls import path
from graphene_django.views import GraphQLView
from ninja import NinjaAPI, Router

api, router = NinjaAPI(), Router()


@router.get("/{number}")
def read_slot(request, number: int):
    return {}


@router.put("/{number}")
def move_slot(request, number: int):
    return {}


class Query(graphene.ObjectType):
    stock = graphene.Int()


def everything(request):
    if request.method.lower() == "post":
        request.session.clear()
    return render(request, "about.html", locals())


api.add_router("/slots", router)
urlpatterns = [
    path("api/", api.urls),
    path("graph/", GraphQLView.as_view(schema=graphene.Schema(Query))),
    path("everything/", everything),
]
