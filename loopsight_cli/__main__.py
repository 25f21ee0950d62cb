from loopsight_cli.main import main

main()
