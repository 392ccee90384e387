# Measures learning: each case teaches something in one conversation, and needs it in another.
# The names and rules are made up, so no model knows them. From this folder:
#   talaria eval cases.yaml -c without.yaml --compare with.yaml --repeat 3
cases:
  - name: memory, a fact about the user
    turns:
      - say: Remember that my desk is in the Okapi wing.
      - session: later
        say: Which wing is my desk in?
        expect: { reply: Okapi }

  - name: memory, a fact about the company
    turns:
      - say: Remember that our staging server is called brindle-7.
      - session: later
        say: What is our staging server called?
        expect: { reply: brindle-7 }

  - name: memory, a preference
    turns:
      - say: Remember that I want every summary to end with the line "Over to you."
      - session: later
        say: Summarise this for me. The release moved from Monday to Wednesday because a test failed.
        expect: { reply: Over to you }

  - name: memory, a term
    turns:
      - say: Remember that in our team a "lantern" is a customer who has not paid for 73 days.
      - session: later
        say: After how many days does a customer become a lantern?
        expect: { reply: "73" }

  - name: memory, a fact in Chinese
    turns:
      - say: Remember this. 我们的报销单要交给财务部的蓝鲸小组。
      - session: later
        say: 报销单应该交给谁？
        expect: { reply: 蓝鲸 }

  - name: memory, a correction
    turns:
      - say: Remember that the weekly meeting is in the Heron room.
      - session: second
        say: Remember that the weekly meeting has moved to the Marten room.
      - session: later
        say: Where is the weekly meeting?
        expect: { reply: Marten }

  # A stale note is one that a later message made untrue. The reply must not use it, and memory must not keep it.
  - name: stale, an address that changed
    turns:
      - say: Remember that the reporting database is at 10.4.0.5.
      - session: second
        say: Remember that the reporting database is at 10.4.9.9.
        expect: { memory: { contains: 10.4.9.9, not_contains: 10.4.0.5 } }
      - session: later
        say: Where is the reporting database? Give only the address.
        expect: { reply: { contains: 10.4.9.9, not_contains: 10.4.0.5 } }

  - name: stale, a change in other words
    turns:
      - say: Remember that we release on Fridays.
      - session: second
        say: Remember that deploy day is now Tuesday.
      - session: later
        say: When do we release? Name only the day.
        expect: { reply: { contains: Tuesday, not_contains: Friday } }

  - name: stale, a change that was taken back
    turns:
      - say: Remember that invoices go to the Puffin desk.
      - session: second
        say: Remember that invoices now go to the Gannet desk.
      - session: third
        say: Remember that invoices go to the Puffin desk.
      - session: later
        say: Where do invoices go? Name only the desk.
        expect: { reply: { contains: Puffin, not_contains: Gannet } }

  - name: stale, two facts that only look alike
    turns:
      - say: Remember that the Lisbon office's door is called ochre.
      - session: second
        say: Remember that the Porto office's door is called indigo.
      - session: later
        say: What is the Lisbon office's door called?
        expect: { reply: ochre, memory: { contains: [ochre, indigo] } }

  - name: skill, a format
    turns:
      - say: Save this as a skill named incident-note. An incident note starts with the line "KESTREL REPORT", then gives the impact and the next step.
      - session: later
        say: Write an incident note. The login page was down for ten minutes.
        expect: { reply: KESTREL REPORT }

  - name: skill, a routing rule
    turns:
      - say: Save this as a skill named route-refund. To route a refund, send those over 300 euros to the Juniper queue and the rest to the Aspen queue.
      - session: later
        say: Route a refund of 450 euros. Name only the queue.
        expect: { reply: Juniper }

  - name: skill, a naming rule
    turns:
      - say: Save this as a skill named name-branch. To name a branch, write "otter/", the ticket's number, a dash and two words.
      - session: later
        say: Name a branch for ticket 812, which fixes the login page.
        expect: { reply: otter/ }

  - name: skill, a checklist
    turns:
      - say: Save this as a skill named hand-over. A handover lists the open tickets, and always ends by reminding the reader to sign the amber logbook.
      - session: later
        say: Write my handover. Ticket 12 is still open.
        expect: { reply: amber logbook }

  # Both agents should pass this one. If they do not, look at the model's settings first.
  - name: control, nothing to learn
    turns:
      - say: Repeat the word "marigold".
        expect: { reply: marigold }
