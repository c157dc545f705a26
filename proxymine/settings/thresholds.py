"""The fixed numbers that decide a verdict or a flag, each with its reason.

Those that a user may choose are settings: ``alpha``, the two materialities and the three grades.
"""

# From evidence to a verdict

ENDS = 12
"""A trial's alpha is split among the ends that it rests on: two directions, each with a mean, a share gained and a
share lost, each with two ends."""
HEAVY_TAILS = 3
"""If the scores' spread is so many times what their quartiles imply, a few extreme ones have set the materiality. An
effect that would be material without them is then inconclusive."""
OF_THOSE_AT_STAKE, FEWEST_CHANGED = 5, 5
"""Where one outcome is rare, changed decisions are material at so many times the setting, as a share of the people
who have that outcome: 5% of a club's offers, by default. Fewer changes than the second number never lower the bar,
and are too few to show use as a count."""
MATERIAL_AMOUNT = 0.01
"""Where scores are amounts, such as prices, and no decision is made, this share of a person's own is material."""
PUT_IN = 1000
"""If fewer people than this meet a close proxy, others like them are put into it, up to this number. That can show
a rule that turns one decision in twenty."""
SETTLED_MARGIN, SETTLED_ERRORS = 0.7, 3
"""More people are not tested once the effect is short of material by this share of its own margin, and the changed
decisions by so many standard errors. Both are a little looser than the bounds, which allow for every other test."""

# Whether the model is working

RANDOM = 0.3
"""Two answers for the same rows that correlate less than this are mostly chance, and clear nothing."""
UNRELATED = 0.7
"""Answers that move by so many standard deviations would set a noise floor that hides nearly any effect."""
BY_BATCH = 0.05
"""Answers depend on the batch if scores move by so many standard deviations when sent among the lowest ones."""

# From a verdict to a flag

IGNORED = 0.1
"""A condition is all but ignored if its effect is under this share of the largest one's. Trees leak about that much."""
LINKED = 0.001
"""The conditions that the model applies are linked to the group if chance is this unlikely. It is far below alpha
because the search chose them."""

# From flags to causes

MINOR_SHARE, MINOR_SPREADS = 0.2, 0.25
"""A statistical rule is minor if it moves the gap by less than both this share of what all such causes do, and so many
standard deviations of the score. Any real model has dozens that small, and they would bury the rest."""
SAYS_MORE = 2
"""A computed proxy must say more about the group than any rule on its columns, and so many times any one condition.
Otherwise the rule tells the same story more plainly."""

MIRROR = 0.1
"""One side all but never holds a value if it does so at most this often, for each time that the other does."""
TOKEN_SHARE = 1 / 6
"""Values that are no commoner than this, beside the criterion, are a token. Treating them alike clears nothing."""
