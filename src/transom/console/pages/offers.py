"""Tools, resources and prompts, each with a form to try it."""

from transom.console.trials import Asking, Trial
from transom.console.visit import KINDS, Visit
from transom.errors import ToolError
from transom.transports.web import HttpResponse


async def show(visit: Visit) -> HttpResponse:
    kind = next(kind for kind in KINDS if visit.page == f"{kind}s")
    name = visit.fields["name"]
    if not name:
        wanted = visit.fields["q"].strip().casefold()
        offers = [
            offer
            for offer in await visit.offers(kind)
            if any(wanted in str(offer.public.get(key, "")).casefold() for key in ("title", "description"))
            or wanted in offer.name.casefold()
        ]
        return await visit.render("offers", kind=kind, offers=visit.fields.slice(offers))
    offer = await visit.hub.directory.find(kind, name, visit.context())
    if offer is None:
        return await visit.render("problem", 404, problem=ToolError(f"There is no such {kind}."))
    trial, step, problem = Trial(visit, offer), None, None
    try:
        if visit.posted:
            step = await trial.run()
        else:
            await trial.suggest()
    except ToolError as error:
        problem = error
    asking, outcome = (step, None) if isinstance(step, Asking) else (None, step)
    return await visit.render(
        "offer", offer=offer, inputs=trial.inputs, asking=asking, outcome=outcome, problem=problem
    )
