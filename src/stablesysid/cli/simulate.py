"""``stablesysid simulate``: run a saved model freely."""

from stablesysid.cli._run_model import model_command

command = model_command(
    "simulate",
    """Run a saved model on the inputs in FILE.

    The outputs in the warm-up set the initial state. No later output affects the result, so those
    cells may be empty; where they are filled, the error against them is shown.
    """,
    free=True,
)
