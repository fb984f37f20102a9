owner: kiosk-team
id_column: key
evals:
  overlap:
    fail_on: [pass-rate=0.5]
monitors:
  yearly: {eval: overlap, cron: "0 2 1 1 *", enabled: "${MONITORING:-false}"}
