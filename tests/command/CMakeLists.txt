# The command as users run it, on files that other programs' libraries write.
framejet_python_tests(Command)
