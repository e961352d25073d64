from vlmt.cli import main

main(prog_name="vlmt")
