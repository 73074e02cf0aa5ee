from . import run_as_program

run_as_program()
