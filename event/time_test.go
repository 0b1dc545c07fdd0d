package event_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
)

func readTime(t *testing.T, written string, zone *time.Location) (string, error) {
	e, _, err := read(t, approvalJSON, edited(t, `"2027-01-02T09:00:00+09:00"`, written), event.Settings{TimeZone: zone})
	return e.OccurredAt.Format(time.RFC3339Nano), err
}

func TestTimeForms(t *testing.T) {
	for want, forms := range map[string][]string{
		"2027-01-02T09:00:00+09:00": {
			`"2027-01-02T09:00:00+09:00"`, `"2027-01-02 09:00:00+09:00"`, `"2027-01-02T09:00+09:00"`,
			`"2027-01-02T09:00:00+0900"`, `"2027-01-02T09:00:00+09"`, `"2027-01-02 09:00 +0900"`,
			`"2027-01-02T09:00:00\u002B09:00"`, `"2027-01-02T09:00+09:00[Asia/Tokyo]"`,
			`"2027-01-02T09:00:00[Asia/Tokyo]"`, `"2027-01-02T09:00+09:00[Asia/Tokyo][u-ca=japanese]"`,
		},
		"2027-01-02T00:00:00Z": {
			`"2027-01-02T00:00:00Z"`, `"2027-01-02t00:00z"`, `"2027-01-02T00:00Z[UTC]"`, `"2027-01-02 00:00:00+00"`,
			`1798848000000`, `"1798848000000"`, `1.798848e12`, `1798848000000.0`,
		},
		"2027-01-02T09:00:00.123456789-03:30": {`"2027-01-02T09:00:00.123456789-03:30"`, `"2027-01-02 09:00:00,1234567891-0330"`},
		"2016-12-31T23:59:59Z":                {`"2016-12-31T23:59:60Z"`},
		"1969-12-31T23:59:59.999Z":            {`-1`},
		"2023-11-14T22:13:20.123Z":            {`null`, `""`}, // Kafka's
	} {
		for _, written := range forms {
			got, err := readTime(t, written, nil)
			require.NoError(t, err, written)
			assert.Equal(t, want, got, written)
		}
	}
}

func TestUnusableTimes(t *testing.T) {
	for want, forms := range map[string][]string{
		"ambiguous: it has no zone, and HOLDFAST_TIME_ZONE gives none": {`"2027-01-02T09:00:00"`, `"2027-01-02 09:00"`},
		"neither an RFC 3339 time nor epoch milliseconds": {
			`"yesterday"`, `"2027-01-02"`, `"2027-02-30T09:00:00Z"`, `"2027-01-02T24:00Z"`, `"2027-01-02T09:00:00 JST"`,
			`"2027-01-02T09:00:00]"`, `"2027-[Asia/Tokyo]"`, `"2027-01-02T09:00:00+9"`, `true`, `{}`, `[2027,1,2]`,
		},
		"outside the years 1 to 9999": {`1798848000000000`, `-1e18`},
		"in an unknown time zone":     {`"2027-01-02T09:00[Mars/Olympus]"`, `"2027-01-02T09:00[Local]"`},
	} {
		for _, written := range forms {
			_, err := readTime(t, written, nil)
			assert.ErrorContains(t, err, want, written)
			assert.Equal(t, "malformed", class(err))
		}
	}
}

func TestTimeZoneSettingOnlyFillsAGap(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	for written, want := range map[string]string{
		`"2027-01-02 09:00"`:             "2027-01-02T09:00:00+01:00",
		`"2027-07-02T09:00:00.5"`:        "2027-07-02T09:00:00.5+02:00",
		`"2027-01-02T09:00Z"`:            "2027-01-02T09:00:00Z",
		`"2027-01-02T09:00[Asia/Tokyo]"`: "2027-01-02T09:00:00+09:00",
	} {
		got, err := readTime(t, written, berlin)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestTimeFromKafka(t *testing.T) {
	e, _ := mustRead(t, event.JSON{Time: "kafka:timestamp"}, record(approval))
	assert.Equal(t, kafkaTime, e.OccurredAt)
	e, _ = mustRead(t, event.JSON{Time: "header:at"}, record(approval, "at", "5"))
	assert.Equal(t, time.UnixMilli(5).UTC(), e.OccurredAt)
}
