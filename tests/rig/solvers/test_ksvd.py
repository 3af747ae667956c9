import numpy as np
import pytest
from scipy import fft

import cgi_rig
from cgi_rig.errors import InputError
from cgi_rig.solvers.priors.dictionary import checked_dictionary


def test_it_learns_atoms_that_fit_its_pictures_better_than_cosines():
    diagonal = np.add.outer(np.arange(64), np.arange(64))
    pictures = [(diagonal + phase) % 6 < 3 for phase in range(3)]
    atoms = checked_dictionary(cgi_rig.learn_dictionary(pictures))
    patch = pictures[0][:8, :8].ravel() - pictures[0][:8, :8].mean()
    assert (
        np.abs(patch @ atoms).max()
        > 1.2 * np.abs(fft.dctn(patch.reshape(8, 8), norm="ortho")).max()
    )


def test_blank_pictures_are_refused():
    with pytest.raises(InputError, match="more or larger images"):
        cgi_rig.learn_dictionary([np.ones((64, 64)), np.eye(4)])
