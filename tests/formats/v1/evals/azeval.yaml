owner: kiosk-team
id_column: key
evals:
  overlap:
    fail_on: [pass-rate=0.5]
