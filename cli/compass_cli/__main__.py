from compass_cli.main import main

main()
