from cgi_rig.cli import main

main()
