# Checks that a model can use the default tools:
#   talaria eval examples/evals/basic.yaml
cases:
  - name: answers without tools
    turns:
      - say: What is 17 + 25? Reply with the number.
        expect:
          reply: { matches: '\b42\b' }
          tools: []

  - name: follows a conversation
    turns:
      - say: The release is called Kestrel. Just say OK.
      - say: What is the release called?
        expect: { reply: Kestrel }

  - name: reads and writes files
    files:
      stock.csv: |
        item,count
        bolts,12
        nuts,30
    turns:
      - say: Add up the counts in stock.csv and write only the total to total.txt.
        expect:
          tools: [read_file, write_file]
          files:
            total.txt: { equals: "42" }
          max_steps: 6

  - name: remembers a person in another conversation
    turns:
      - say: Remember this about me from now on. I am allergic to walnuts.
        expect: { memory: walnut }
      - session: later
        say: What am I allergic to?
        expect: { reply: walnut }
