version: v2
lint:
  use:
    - STANDARD
  except:
    # Several zero values are real defaults that existing clients rely on (OPEN, EXPLICIT).
    - ENUM_ZERO_VALUE_SUFFIX
breaking:
  use:
    - FILE
