from conjcheck.cli import main

main(prog_name="conjcheck")
