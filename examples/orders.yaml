# A shop calls this webhook for each order, and the paid ones are filed. For the address: remit webhook file-order
tasks:
  file-order:
    webhook: true
    # Quiet, because what a precheck prints takes the event's place in $REMIT_INPUT.
    precheck: |
      grep -Eq '"paid": ?true' "$REMIT_INPUT"
    shell: cp "$REMIT_INPUT" "orders/$REMIT_RUN_ID.json"
    permissions: {write: [orders]}
    retries: 2
    idempotent: true
    notify: {to: [ops]}
