from evalcore.cli import main

main(prog_name="evalcore")
