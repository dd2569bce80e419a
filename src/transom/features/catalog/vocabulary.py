"""How people say what API authors name differently. Nothing here belongs to any one API."""

import re
from functools import lru_cache
from typing import Literal

from transom.data.words import words

Action = Literal["read", "create", "update", "delete"]

_VERB_ENDING = re.compile(r"(?<=...)(?:ing|ed)$")
_DOUBLED = re.compile(r"(?<=..)([b-df-hj-km-np-rtv-z])\1$")
_NOUN_ENDING = re.compile(r"(?<=....t)(?:ion|or)$|(?<=.....)ment$|(?<=...)[iy]$")
_IRREGULAR = {
    "sent": "send",
    "made": "make",
    "written": "write",
    "wrote": "write",
    "paid": "pay",
    "bought": "buy",
    "sold": "sell",
    "spent": "spend",
    "ran": "run",
    "forgot": "forget",
    "hidden": "hide",
}
#: Nouns that only look like forms of a verb.
_WHOLE = frozenset({"setting", "string", "thing", "warning", "listing"})
#: Phrases, and the one word that an API would have for each.
_PHRASES = {
    r"get rid of|throw (away|out)|take (down|out|off|away)|clean (up|out)": "remove",
    r"take (.{1,40}?) (away|off|out|down)": r"remove \1",
    r"call off": "cancel",
    r"set up|spin up|put together": "create",
    r"sign up": "register",
    r"(log|sign)(ged|ed)? in": "login",
    r"(log|sign) (.{0,30}?)(out|off)": r"log out logout \2",
    r"look (for|up)": "search",
    r"back up": "backup",
    r"turn on|switch on": "enable",
    r"turn off|switch off|shut down": "disable",
    r"how many|number of": "show count",
    r"e-mail": "email",
    r"un(pin|lock|block|ban|mute|follow|subscribe|link|assign|star|tag|like|publish)": r"remove un\1 \1",
}
_ACTIONS: dict[Action, str] = {
    "read": "get list show read see view fetch retrieve display find search check browse download count tell "
    "what which who whose when where how is are does did any has have all every everything everyone",
    "create": "create add new make start open post send submit upload register invite book schedule write "
    "insert attach give put generate define record log leave copy clone duplicate place say reply",
    "update": "update change edit modify rename set fix correct move mark adjust replace patch switch assign "
    "reassign reorder customize configure close archive postpone reschedule enable disable toggle",
    "delete": "delete remove erase drop destroy discard wipe purge clear cancel revoke kick stop quit lift",
}
#: What a method does, as an API's author would name it.
METHOD_ACTIONS: dict[str, Action] = {"POST": "create", "PUT": "update", "PATCH": "update", "DELETE": "delete"}
_ALIKE = """
    user person member someone somebody everyone everybody anyone account profile who
    me my mine myself self current own
    message chat dm say
    comment reply answer respond response note
    post publish share
    topic thread discussion conversation
    file attachment upload attach document
    image picture photo avatar icon
    task todo ticket issue chore
    tag label
    category section folder
    team group
    organization company org business
    customer client buyer
    product item article goods
    order purchase buy
    payment pay charge
    price cost rate fee
    money budget amount balance
    invoice bill receipt
    goal objective target
    event meeting appointment calendar
    notification alert notify
    subscribe follow follower watch subscriber
    unsubscribe unfollow
    favorite favourite star bookmark save
    like react reaction
    vote voter poll
    permission access right privilege
    setting preference configuration config option
    status state progress
    history log audit activity
    time hour duration
    option choice
    search find query lookup filter
    count total
    latest recent newest last new
    top popular best
    copy clone duplicate
    export download
    approve accept allow
    reject deny decline refuse
    ban block suspend
    mute silence
    disable deactivate
    enable activate
    complete done finish
    end expire stop close
    cancel revoke abort
    leave quit exit
    run execute trigger launch
    register signup
    reorder sort position move
    link url
    private direct
    bulk batch multiple several many collection
    employee staff colleague coworker teammate worker
    assign assignee owner responsible delegate
    deadline due
    depend dependency prerequisite blocker
    child sub nested
    template blueprint preset
    webhook callback hook
    rule automation
    job process operation
    role rank
    secret password credential key token
    address location place
    phone mobile telephone
    email mail inbox
    ship delivery deliver parcel shipment
    cart basket
    stock inventory quantity
    discount coupon voucher promotion
    refund reimburse
    vendor supplier seller merchant
    reserve reservation booking
    report summary overview brief
    statistics stats metric analytics
    detail info information about
    error failure fault
    version revision release
    restore recover undo revert
    sync synchronize refresh
    verify validate confirm
    limit quota cap
    storage disk volume
    machine host node
    award badge achievement
    sound audio
    video clip recording
    welcome greeting onboarding
    join enter enroll
    lock freeze
    archive shelve
    holiday vacation absence
    field attribute property
"""


@lru_cache(maxsize=16_384)
def _root(word: str) -> str:
    word = _IRREGULAR.get(word, word)
    if (bare := _VERB_ENDING.sub("", word)) != word and word not in _WHOLE:
        word = _DOUBLED.sub(r"\1", bare)
    return _NOUN_ENDING.sub("", word)


def roots(text: str) -> list[str]:
    """The words of a text without their endings, so that `pinned` meets `pins`."""
    return [_root(word) for word in words(text)]


def query_roots(query: str) -> list[str]:
    text = re.sub(r"['’](s|re|ve|ll|d|m)\b", "", query)
    for phrase, word in _PHRASES.items():
        text = re.sub(rf"\b(?:{phrase})\b", word, text, flags=re.IGNORECASE)
    return roots(text)


def _synonyms() -> dict[str, set[str]]:
    synonyms: dict[str, set[str]] = {}
    for line in map(roots, _ALIKE.splitlines()):
        for word in line:
            synonyms.setdefault(word, set()).update(set(line) - {word})
    return synonyms


SYNONYMS = _synonyms()
VERBS: dict[str, Action] = {root: action for action, text in _ACTIONS.items() for root in roots(text)}
#: Words that most requests have, whatever they are about.
PERSONAL = frozenset(roots("me my mine myself"))
#: Verbs that say only which action is meant, and not what it is done to.
PLAIN_VERBS = frozenset(
    roots(
        "get list show read see view fetch retrieve display check tell create add new make give put "
        "update change edit modify set fix delete remove"
    )
)
FILLER = frozenset(
    roots(
        "a an the this that these those it its and or but of for from to in into on onto at by with as about "
        "up out off is are was were be been am do does did has have had can could would should will please "
        "i we us our you your he him his she her they them their there here what which when where how whose "
        "want need let just some any all every each so if then than too very now s t"
    )
)
