from slurmc.cli.main import main

main(prog_name="slurmc")
