import os

import pytest

from regress.git import Git


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_a_checkout_of_another_user_is_read_whatever_safe_directory_says(repo):
    head = repo.commit()
    os.chown(repo.root, 1001, 1001)
    # An empty value takes back every earlier one, as git before 2.38 ignores those of the command line.
    assert Git(repo.root, os.environ).run("-c", "safe.directory=", "rev-parse", "HEAD") == head
