from lesionflow.cli.parser import main

raise SystemExit(main())
