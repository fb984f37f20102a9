from azeval.reconciler.cli.main import main

main()
