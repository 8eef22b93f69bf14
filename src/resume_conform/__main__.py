from resume_conform.cli.main import main

main()
