#include "control/checkpoint/checkpoint_log.h"
#include "dataplane/base/units.h"
#include "tests/s3/mock.h"
#include "tests/support/shell.h"

#include <criterion/criterion.h>

#define CLAIM "PUT /bucket/job/log/1 "
#define LOOK "HEAD /bucket/job/log/1 "
#define READ "GET /bucket/job/log/1 "
#define LIST_QUERY "delimiter=%2F&list-type=2&prefix=job%2Flog%2F "
#define PAGE(truncated, rest) \
	"<ListBucketResult><IsTruncated>" truncated "</IsTruncated>" rest "</ListBucketResult>"
#define KEY(name) "<Contents><Key>job/" name "</Key></Contents>"
#define BEGIN \
	{ \
		"POST /bucket/job/data/x?uploads= ", 200, \
			"<InitiateMultipartUploadResult><UploadId>a+b</UploadId></" \
			"InitiateMultipartUploadResult>" \
	}
#define PART(number) "PUT /bucket/job/data/x?partNumber=" number "&uploadId=a%2Bb "
#define COMPLETE "POST /bucket/job/data/x?uploadId=a%2Bb "
#define ABORT "DELETE /bucket/job/data/x?uploadId=a%2Bb "

static struct weir_error error;
static struct buffer got;

TestSuite(s3_faults, .timeout = 30);

static int claim(struct storage *storage) {
	return storage->ops->claim(storage, "log/1", (struct weir_bytes){"record", 6}, &error);
}

static int fetch(struct storage *storage) {
	return storage->ops->read(storage, "log/1", &got, &error);
}

static void note(void *context, const char *name) {
	buffer_append(context, name, strlen(name));
}

static int list(struct storage *storage) {
	return storage->ops->list(storage, "log", NULL, note, &got, &error);
}

static bool got_is(const char *text) {
	return bytes_equal(buffer_bytes(&got), (struct weir_bytes){text, strlen(text)});
}

static int upload_two_parts(struct storage *storage) {
	static const uint8_t zeros[9 * MIB];
	struct upload *upload = storage->ops->create(storage, "data/x", &error);
	int result =
		storage->ops->append(upload, (struct weir_bytes){zeros, sizeof(zeros)}, &error);
	cr_assert(result == 0, "%s", error.text);
	return storage->ops->finish(upload, &error);
}

Test(s3_faults, a_claim_outlasts_conflicts_and_throttling_on_one_connection) {
	struct storage *storage =
		MOCK({CLAIM, 409, S3_ERROR("ConditionalRequestConflict", "")},
	             {CLAIM, 503, S3_ERROR("SlowDown", "")}, {CLAIM, 200}, {READ, 200, "record"});
	cr_assert(claim(storage) == 0 && fetch(storage) == 0 && got_is("record"), "%s", error.text);
	cr_assert(
		strstr(mock_head(2), "If-None-Match: *") && strstr(mock_head(2), "/eu-west-1/s3/"));
	cr_assert(
		strstr(mock_head(2), ";x-amz-security-token") && strstr(mock_head(2), MOCK_TOKEN));
	cr_assert(strstr(mock_head(2), MOCK_SECRET) == NULL);
	cr_assert_eq(mock.connections, 1);
	mock_verify(storage);
}

Test(s3_faults, a_claim_whose_reply_was_lost_is_won_once) {
	struct storage *storage =
		MOCK({CLAIM, MOCK_HANG_UP}, {CLAIM, 412}, {LOOK, 200, .returns_mark = true},
	             {CLAIM, MOCK_HANG_UP}, {CLAIM, 412},
	             {LOOK, 200, .header = "x-amz-meta-weir-mark: other\r\n"}, {CLAIM, 412},
	             {LOOK, 403});
	cr_assert_eq(claim(storage), 0, "%s", error.text);
	cr_assert_eq(claim(storage), STORAGE_TAKEN);
	cr_assert_eq(claim(storage), -1);
	mock_verify(storage);
}

Test(s3_faults, a_read_that_is_cut_short_starts_again) {
	struct storage *storage =
		MOCK({READ, MOCK_CUT_SHORT, "rec"}, {READ, 500, "<html>"}, {READ, 200, "record"});
	note(&got, "old ");
	cr_assert(fetch(storage) == 0 && got_is("old record"), "%s", error.text);
	mock_verify(storage);
}

Test(s3_faults, only_a_missing_key_is_missing) {
	struct storage *storage =
		MOCK({READ, 404, S3_ERROR("NoSuchKey", "")},
	             {READ, 404, S3_ERROR("NoSuchBucket", "No bucket")}, {READ, 404, "not S3"},
	             {READ, 301, .header = "x-amz-bucket-region: us-west-2\r\n"});
	cr_assert_eq(fetch(storage), STORAGE_MISSING);
	cr_assert_eq(fetch(storage), -1);
	cr_assert_str_eq(
		error.text, "cannot read s3://bucket/job/log/1: HTTP 404 NoSuchBucket: No bucket");
	cr_assert_eq(fetch(storage), -1);
	cr_assert(fetch(storage) == -1 && strstr(error.text, "region us-west-2; set AWS_REGION"));
	cr_assert(got.size == 0);
	mock_verify(storage);
}

Test(s3_faults, secrets_that_a_server_echoes_stay_out_of_messages) {
	struct storage *storage =
		MOCK({READ, 403, S3_ERROR("InvalidToken", "Bad: " MOCK_TOKEN)},
	             {READ, 403, S3_ERROR("Denied", "Bad: " MOCK_SECRET)});
	cr_assert(
		fetch(storage) == -1 && strstr(error.text, "InvalidToken") &&
		!strstr(error.text, MOCK_TOKEN));
	cr_assert(fetch(storage) == -1 && !strstr(error.text, MOCK_SECRET));
	mock_verify(storage);
}

Test(s3_faults, keys_that_are_renewed_in_a_file_are_taken_up, .init = scratch_enter,
     .fini = scratch_leave) {
	static const char form[] = "[default]\naws_access_key_id = wrong\n[ job ]\r\n# renewed "
				   "hourly\naws_access_key_id = "
				   "%s\r\naws_secret_access_key=a/b\naws_session_token = %s==\n";
	struct storage *storage = MOCK({READ, 200}, {READ, 200});
	unsetenv("AWS_ACCESS_KEY_ID");
	setenv("AWS_SHARED_CREDENTIALS_FILE", "keys", 1);
	setenv("AWS_PROFILE", "job", 1);
	put_file("keys", form, "first", "one");
	cr_assert_eq(fetch(storage), 0, "%s", error.text);
	put_file("keys", form, "second", "two");
	cr_assert_eq(fetch(storage), 0, "%s", error.text);
	cr_assert(
		strstr(mock_head(0), "Credential=first/") &&
		strstr(mock_head(0), "token: one==\r"));
	cr_assert(
		strstr(mock_head(1), "Credential=second/") &&
		strstr(mock_head(1), "token: two==\r"));
	put_file("keys", "[default]\n");
	cr_assert(fetch(storage) == -1 && strstr(error.text, "keys lacks aws_access_key_id"));
	mock_verify(storage);
}

Test(s3_faults, retries_end) {
	const struct mock_step down = {READ, 503, S3_ERROR("ServiceUnavailable", "Later")};
	struct storage *storage = MOCK(down, down, down, down, down, down, down, down);
	cr_assert(fetch(storage) == -1 && strstr(error.text, "gave up after 8 tries: HTTP 503"));
	mock_verify(storage);
}

Test(s3_faults, a_listing_is_whole_or_fails) {
	const char *first = "GET /bucket/?" LIST_QUERY;
	const char *second = "GET /bucket/?continuation-token=1%2F%26%3D&" LIST_QUERY;
	struct storage *storage = MOCK(
		{first, 200,
	         PAGE("true",
	              KEY("log/") KEY(
			      "log/1") "<NextContinuationToken>1/&amp;=</NextContinuationToken>")},
		{second, 200, "<ListBucketResult>" KEY("log/2")},
		{second, 200, PAGE("false", KEY("log/2"))}, {first, 200, PAGE("true", "")});
	cr_assert(list(storage) == 0 && got_is("log/1log/2"), "%s", error.text);
	cr_assert(list(storage) == -1 && strstr(error.text, "cut the list short"));
	mock_verify(storage);
}

Test(s3_faults, a_multipart_upload_survives_an_error_under_200_and_a_lost_reply) {
	struct storage *storage =
		MOCK(BEGIN, {PART("1"), 500}, {PART("1"), 200}, {PART("2"), 200},
	             {COMPLETE, 200, S3_ERROR("InternalError", "")}, {COMPLETE, MOCK_HANG_UP},
	             {COMPLETE, 404, S3_ERROR("NoSuchUpload", "")},
	             {"HEAD /bucket/job/data/x ", 200, .returns_mark = true});
	cr_assert_eq(upload_two_parts(storage), 0, "%s", error.text);
	mock_verify(storage);
}

Test(s3_faults, blanks_may_precede_a_reply) {
	struct storage *storage =
		MOCK(BEGIN, {PART("1"), 200}, {PART("2"), 200},
	             {COMPLETE, 200,
	              "  \n <?xml "
	              "version=\"1.0\"?><CompleteMultipartUploadResult><ETag>x</ETag></"
	              "CompleteMultipartUploadResult>"});
	cr_assert_eq(upload_two_parts(storage), 0, "%s", error.text);
	mock_verify(storage);
}

#define SLOT(number) "00000000000" #number
#define LIST_AFTER(number) \
	"GET " \
	"/bucket/?delimiter=%2F&list-type=2&prefix=job%2Flog%2F&start-after=job%2Flog%2F" SLOT( \
		number) " "

Test(s3_faults, the_log_is_not_listed_from_its_start_at_each_checkpoint) {
	const struct mock_step data = {
		"GET /bucket/?delimiter=%2F&list-type=2&prefix=job%2Fdata%2F ", 200,
		PAGE("false", "")};
	const char *records = PAGE("false", KEY("log/" SLOT(7)) KEY("log/" SLOT(8)));
	const char *removal = "DELETE /bucket/job/log/" SLOT(7);
	struct storage *storage =
		MOCK({"PUT /bucket/job/log/" SLOT(8), 200}, {LIST_AFTER(8), 200, PAGE("false", "")},
	             {LIST_AFTER(0), 200, records}, {removal, 503}, data,
	             {LIST_AFTER(6), 200, records}, {removal, 204}, data);
	struct checkpoint_log checkpoint_log = {storage, .slot = 7};
	cr_assert_eq(
		checkpoint_log_append(&checkpoint_log, (struct log_record){0}, &error), 0, "%s",
		error.text);
	checkpoint_log_prune(&checkpoint_log, 1);
	checkpoint_log_prune(&checkpoint_log, 1);
	json_decref(checkpoint_log.record.json);
	mock_verify(storage);
}

Test(s3_faults, a_multipart_upload_that_fails_is_aborted) {
	struct storage *storage =
		MOCK(BEGIN, {PART("1"), 200}, {PART("2"), 403, S3_ERROR("AccessDenied", "")},
	             {ABORT, 204}, BEGIN, {PART("1"), 200}, {PART("2"), 200},
	             {COMPLETE, 404, S3_ERROR("NoSuchUpload", "")},
	             {"HEAD /bucket/job/data/x ", 404}, {ABORT, 404});
	cr_assert(upload_two_parts(storage) == -1 && strstr(error.text, "AccessDenied"));
	cr_assert(upload_two_parts(storage) == -1 && strstr(error.text, "NoSuchUpload"));
	mock_verify(storage);
}
