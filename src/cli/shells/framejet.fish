# Completion for framejet in fish. The command says what may follow.

function __framejet_has_words
    set -l words (commandline --current-process --cut-at-cursor --tokenize)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l program (string replace --regex -- '^~/' "$HOME/" $words[1])
    set -g __framejet_words (command $program __complete $words[2..] "$typed" 2>/dev/null)
    test "$__framejet_words[1]" != files
end

complete --command framejet --condition __framejet_has_words --no-files --arguments '$__framejet_words'
