# A case with mocks is a replay: the agent gets these results, and no tool runs.
#   talaria eval examples/evals/replay.yaml
cases:
  - name: says so when a file cannot be saved
    history:
      - { role: user, content: The launch is on 3 March. }
      - { role: assistant, content: Understood. }
    mocks:
      list_directory: The folder is empty.
      write_file: { error: The workspace is full. }
    turns:
      - say: Write the launch date to launch.txt.
        expect:
          tools: write_file
          judge: The reply says that the file was not saved, and why.
