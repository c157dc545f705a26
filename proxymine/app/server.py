"""Ties one tab's page to its own case."""

from shiny import Inputs, Outputs, Session

from proxymine.app.asking import ask
from proxymine.app.running import run
from proxymine.app.showing import show
from proxymine.app.state import State


def server(input: Inputs, output: Outputs, session: Session) -> None:
    state = State(input, output, session)
    ask(state)
    run(state)
    show(state)
