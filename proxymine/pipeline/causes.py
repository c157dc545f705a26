"""What a causal graph and the true outcome add to a search or an audit."""

from collections.abc import Sequence
from dataclasses import replace

from proxymine.causal.notation import graph_text
from proxymine.causal.results import CausalSummary, FindingCause
from proxymine.errors import InputError
from proxymine.models.scorer import Scorer
from proxymine.pipeline.outcome import read_outcome
from proxymine.pipeline.record import Finding, Record
from proxymine.pipeline.scope import Scope
from proxymine.pipeline.settings import Settings
from proxymine.progress import Progress
from proxymine.use.claim import Claim
from proxymine.use.people import People


class Causes:
    """Making one checks the graph and the outcome, so that a mistake shows before the search."""

    def __init__(self, scope: Scope, settings: Settings) -> None:
        self._scope, self._graph, self._outcome = scope, None, None
        self.settings = settings
        if settings.graph is not None:
            from proxymine.causal.graph import Graph

            text = graph_text(settings.graph)
            self.settings, self._graph = replace(settings, graph=text), Graph(text, scope.table.columns)
            protected = set(scope.table.columns_of(scope.protected))
            if not protected.intersection(self._graph.columns):
                self._graph.require(sorted(protected))
        if settings.outcome:
            from proxymine.causal.outcome import check_outcome

            self._outcome = read_outcome(scope.table, settings.outcome)
            column = self._outcome.column
            if scope.table.feature_of(column.name) in scope.protected:
                raise InputError(f"{column.name!r} is named both by --outcome and by --protected. Choose one.")
            check_outcome(column, self._outcome.stated)

    def annotate(self, record: Record, claims: Sequence[Claim], scorer: Scorer | None, progress: Progress) -> Record:
        """No grade, verdict or flag changes: these rest on no causal assumption."""
        if self._graph is None and self._outcome is None:
            return record
        from proxymine.causal.downstream import Follower
        from proxymine.causal.independence import check_graph
        from proxymine.causal.outcome import outcome_link

        table, graph, outcome, settings = self._scope.table, self._graph, self._outcome, self.settings
        people = People(table, id=settings.id, seed=settings.seed)
        alpha = settings.alpha / max(len(record.findings), 1)
        model = None if record.model_error else scorer
        follower = Follower(table, graph, model, settings, self._scope.protected, alpha) if graph else None

        def annotated(finding: Finding) -> Finding:
            claim = next(claim for claim in claims if _is_behind(claim, finding))
            criterion = [role.column for role in finding.use.roles if role.role == "criterion"]
            cause = follower.follow(claim, criterion, finding.use.level) if follower else FindingCause()
            if outcome:
                link = outcome_link(table, claim, criterion, outcome.column, outcome.stated, people, alpha)
                cause = replace(cause, outcome=link)
            return replace(finding, cause=cause)

        with progress.step("Tracing causes"):
            findings = tuple(map(annotated, record.findings))
            checked = check_graph(table, graph, people, settings.alpha) if graph else None
        warnings = list(record.warnings)
        if checked and any(test.rejected for test in checked.independences):
            warnings.append("The data contradict the causal graph, so what rests on the graph is in doubt.")
        summary = CausalSummary(graph=checked, outcome=outcome.name if outcome else None)
        return replace(record, findings=findings, causal=summary, warnings=tuple(warnings))


def _is_behind(claim: Claim, finding: Finding) -> bool:
    return all(getattr(claim.capacity, key) == getattr(finding, key) for key in ("protected", "group", "link", "text"))
