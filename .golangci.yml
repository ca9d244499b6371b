version: "2"

run:
  build-tags: [servers]

linters:
  default: standard
  enable:
    - copyloopvar
    - durationcheck
    - errorlint
    - gochecknoinits
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    errorlint:
      errorf: false # an error may be quoted on purpose without being wrapped
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling] # Close, Flush, Remove and printing
    rules:
      - { path: _test\.go, linters: [errorlint] }

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
