"""An adapter for `toy-framework`, whose releases the tests make and serve themselves."""

from dataclasses import replace

from resume_conform.adapters.declaration import Adapter, Backend, Variant
from resume_conform.adapters.reference import flaws


def build(setup):
    import toy_companion
    import toy_framework

    flaw = toy_companion.FLAW or toy_framework.FLAW or "correct"
    return flaws.build(replace(setup, variant=flaw))


ADAPTER = Adapter(
    name="toy",
    distribution="toy-framework",
    default_release="1.0",
    oldest_release="1.0",
    driver="toy:build",
    variants=(Variant("plain", "The only one.", (Backend("sqlite"),), "recover()"),),
)
