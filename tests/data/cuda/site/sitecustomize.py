from dslint.runtime.probe import simulator

simulator.install()
