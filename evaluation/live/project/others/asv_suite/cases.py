import kernels
from repetitions import REPETITIONS


class Case:
    params = tuple(REPETITIONS)

    def setup(self, name):
        self.call = kernels.make(name)

    def time_call(self, name):
        self.call()
