rules:
  unpinned-uses:
    config:
      policies: # The examples are read and copied, so they name versions. Anything else needs a hash.
        actions/*: ref-pin
        mamba-org/setup-micromamba: ref-pin
        OWNER/regress/*: ref-pin
        pytorch/test-infra/*: ref-pin
