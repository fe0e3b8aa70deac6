# Save as .github/workflows/werkbank.yml. It needs scan.toml, and werkbank among the dependencies in package.json.
name: Security scan

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
  security-events: write
  # A private repository needs this one to send SARIF.
  actions: read

# One scan of a branch at a time, so that an older commit does not have the last word on the alerts.
concurrency: werkbank-${{ github.ref }}

jobs:
  scan:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: npm ci

      # A pull request is gated on what it adds. A push to main brings the alerts up to date.
      - id: scan
        name: Scan
        env:
          WERKBANK_URL: ${{ vars.WERKBANK_URL }}
          # A submitter's token, which cannot dismiss an alert.
          WERKBANK_TOKEN: ${{ secrets.WERKBANK_TOKEN }}
        run: |
          flags=(--set "job.runtime.extra.commit=$GITHUB_SHA" --format sarif)
          if [[ $GITHUB_EVENT_NAME == pull_request ]]; then flags+=(--fail-on high --only-new); fi
          code=0
          npx --no -- werkbank submit scan.toml "${flags[@]}" > all.sarif || code=$?
          # Only a complete scan may close alerts in GitHub.
          if jq -se '.[0].runs[0].invocations[0].executionSuccessful' all.sarif > /dev/null; then
            # GitHub would show a dismissed finding as open.
            jq 'del(.runs[].results[] | select(.suppressions))' all.sarif > werkbank.sarif
            echo "complete=true" >> "$GITHUB_OUTPUT"
          fi
          exit "$code"

      - if: ${{ !cancelled() && steps.scan.outputs.complete == 'true' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: werkbank.sarif
