from dslint.verify.probe import simulator

simulator.install()
