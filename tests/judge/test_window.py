from regress.judge.baseline.window import History
from regress.model.settings import Settings
from tests.support import row, run


def test_a_job_drops_the_older_rows_that_its_selection_covers():
    jobs = [run(row("norm"), row("norm_old"), row("softmax")), run(row("norm"), selection=("*::*norm*",))]
    assert {key.id for key in History(jobs, Settings()).current()} == {"norm", "softmax"}
