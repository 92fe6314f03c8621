from review_memory.cli.main import main

main()
