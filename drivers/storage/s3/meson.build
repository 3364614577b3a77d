s3_libraries = [
  # Older ones sign a hash of their own in place of x-amz-content-sha256.
  dependency('libcurl', version: '>= 7.87', required: get_option('s3')),
  dependency('expat', required: get_option('s3')),
]
has_s3 = s3_libraries[0].found() and s3_libraries[1].found()
if has_s3
  libraries += s3_libraries
  sources += files('account.c', 'client.c', 'keys.c', 'location.c', 'objects.c', 'xml.c')
else
  sources += files('absent.c')
endif
