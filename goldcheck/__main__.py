from goldcheck.cli import main

main()
