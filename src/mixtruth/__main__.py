from mixtruth.cli.app import main

main()
